static unsigned long wrong; /* counts wrong results, of which the first 8 are printed */
