static int same_characters(const char *one, const char *other) {
  long surplus[128] = {0}, none[128] = {0};
  for (; *one; one++) surplus[(int)*one]++;
  for (; *other; other++) surplus[(int)*other]--;
  return !memcmp(surplus, none, sizeof(none));
}
