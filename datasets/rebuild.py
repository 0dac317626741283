"""Rebuild every shipped dataset from its recipe: `python datasets/rebuild.py [NAME ...]`."""

import sys

import lowdata_gym as ld
from lowdata_gym.data.catalogue import entries

for name in sys.argv[1:] or entries():
    entry = entries()[name]
    if entry.file is not None:
        entry.file.parent.mkdir(exist_ok=True)
        ld.save(entry.build(), entry.file, overwrite=True)
        print(name)
