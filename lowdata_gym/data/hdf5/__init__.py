"""Our HDF5 file, and safe access to anyone's."""
