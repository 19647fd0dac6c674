#ifdef $macro
  out[$index] = 1;
#endif
