static int device_says(cl_device_info query, const char *wanted) {
  static char words[1 << 16];
  clGetDeviceInfo(device, query, sizeof(words), words, NULL);
  for (char *word = strtok(words, " "); word; word = strtok(NULL, " "))
    if (!strcmp(word, wanted))
      return 1;
  return 0;
}
