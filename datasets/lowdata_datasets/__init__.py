"""Data only: the catalogue of reference datasets, and the files of those that are random."""
