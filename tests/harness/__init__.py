"""Real servers and a real browser, shared by the server's tests and the client's."""
