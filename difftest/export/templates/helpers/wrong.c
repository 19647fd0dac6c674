static unsigned long wrong; /* results; only the first 8 are printed */
