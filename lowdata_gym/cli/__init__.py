"""The `lowdata` command: each file parses, calls the library and prints."""
