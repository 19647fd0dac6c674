/* The operators that read the same for integers and for reals. The including file defines UNARY and BINARY. */
UNARY(identity) { return x; }
UNARY(negate) { return -x; }
UNARY(logical_not) { return x == 0; }
BINARY(add) { return x + y; }
BINARY(subtract) { return x - y; }
BINARY(equal) { return x == y; }
BINARY(not_equal) { return x != y; }
BINARY(less) { return x < y; }
BINARY(less_equal) { return x <= y; }
BINARY(greater) { return x > y; }
BINARY(greater_equal) { return x >= y; }
BINARY(logical_and) { return x != 0 && y != 0; }
BINARY(logical_or) { return x != 0 || y != 0; }
