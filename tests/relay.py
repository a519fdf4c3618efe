import socket
import threading
from contextlib import contextmanager, suppress


@contextmanager
def unreliable_link(server, port=0):
    """A relay to the server. Gives its address, and a function that cuts its connections."""
    connections = []

    def pump(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def accept():
        with suppress(OSError):
            while True:
                ends = listener.accept()[0], socket.create_connection(("127.0.0.1", server.http.base_url.port))
                connections.extend(ends)
                for source, sink in (ends, ends[::-1]):
                    threading.Thread(target=pump, args=(source, sink), daemon=True).start()

    def cut():
        while connections:
            with connections.pop() as connection, suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    with socket.create_server(("127.0.0.1", port)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", cut
        cut()
