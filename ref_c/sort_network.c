short8 sorted(short8 keys) {
  for (int next = 1; next < 8; next++)
    for (int at = next; at > 0 && keys[at - 1] > keys[at]; at--) {
      short larger = keys[at - 1];
      keys[at - 1] = keys[at];
      keys[at] = larger;
    }
  return keys;
}
