#define VERIFY(ok, ...) if (!(ok) && wrong++ < 8) printf(__VA_ARGS__)
