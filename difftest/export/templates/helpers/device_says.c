static int device_says(cl_device_info query, const char *wanted) {
  static char words[1 << 16];
  char *word = clGetDeviceInfo(device, query, sizeof(words), words, NULL) ? NULL : strtok(words, " ");
  while (word && strcmp(word, wanted)) word = strtok(NULL, " ");
  return word != NULL;
}
