"""hubbub's statistical models. They use no file I/O, wall clock or network."""
