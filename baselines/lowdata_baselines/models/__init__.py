"""What is fitted to data: tables, Gaussian processes and classifiers, and where their support ends."""
