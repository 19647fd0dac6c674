#define IS(said, text) !strcmp(said, text)
#define STARTS_WITH(said, text) !strncmp(said, text, strlen(text))
#define CONTAINS(said, text) strstr(said, text)
#define EXPECT_TEXT(array, how, text) \
  do { \
    const char *said_ = (const char *)(array); \
    if (!memchr(said_, 0, sizeof(array)) || !(how(said_, text))) { \
      printf("%s: expected %s \"%s\", actual \"%.*s\"\n", #array, #how, text, (int)sizeof(array), said_); \
      wrong++; \
      return; \
    } \
  } while (0)
