"""Records and mathematics. Nothing here uses a socket, a clock or a thread."""
