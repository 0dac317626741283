site_name: lowdata-gym
site_description: Reinforcement learning when data is rare or costly
strict: true
use_directory_urls: false  # so that the built site also opens from the disk
hooks: [docs/root_pages.py]
exclude_docs: "*.py"

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # nothing is fetched from elsewhere
  features: [navigation.sections, content.code.copy]
  palette:
    primary: blue grey

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., baselines]
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            separate_signature: true
            show_signature_annotations: true
            merge_init_into_class: true
            members_order: source
            filters: ["!^_"]
            docstring_section_style: list
            docstring_options:
              warn_missing_types: false
              returns_multiple_items: false

nav:
  - Home: README.md
  - Guides:
      - benchmark.md
      - recording.md
      - tables.md
      - learning.md
  - Methods:
      - evaluation.md
      - guarantees.md
      - sampling.md
      - bandits.md
  - What ships:
      - environments.md
      - gallery.md
      - policies.md
      - datasets.md
      - tasks.md
      - leaderboard.md
      - command-line.md
  - API reference:
      - reference/environments.md
      - reference/data.md
      - reference/benchmark.md
      - reference/evaluation.md
      - reference/learning.md
      - reference/guarantees.md
      - reference/bandits.md
  - The project:
      - speed.md
      - CHANGELOG.md
      - CONTRIBUTING.md
