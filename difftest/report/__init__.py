"""What people and CI systems read: the terminal, JUnit and HTML."""
