static int print_to(int file) { return !fflush(stdout) && dup2(file, STDOUT_FILENO) >= 0; }
