"""Print an unused TCP port on 127.0.0.1."""

import socket

with socket.create_server(("127.0.0.1", 0)) as server:
    print(server.getsockname()[1])
