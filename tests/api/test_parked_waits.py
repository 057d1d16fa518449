import resource
import socket

WAITS = 5000


def test_parked_waits_take_no_threads_or_connections(server, agent, reviewer):
    resource.setrlimit(resource.RLIMIT_NOFILE, (2 * WAITS, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    [web] = [process for process in server.processes() if "web" in process.cmdline()[:6]]

    def footprint():
        return web.num_threads(), len(web.net_connections("unix"))  # embedded Postgres has no TCP

    call = agent.submit()
    threads, connections = footprint()
    request = f"GET /api/v1/calls/{call['id']}?wait=60 HTTP/1.1\r\n"
    request += f"Host: 127.0.0.1\r\nAuthorization: Bearer {agent.token}\r\n\r\n"
    waiting = [socket.create_connection(("127.0.0.1", server.port), timeout=50) for _ in range(WAITS)]
    try:
        for each in waiting:
            each.sendall(request.encode())
        agent.read(call, wait=0.5)  # behind them in the queue, so by now they have parked
        parked_threads, parked_connections = footprint()
        assert parked_threads <= threads
        assert parked_connections <= connections
        reviewer.approve(call)
        for each in waiting:
            with each.makefile("rb") as reply:
                headers = dict(each.split(b":", 1) for each in iter(reply.readline, b"\r\n") if b":" in each)
                assert b'"status":"approved"' in reply.read(int(headers[b"content-length"]))
    finally:
        for each in waiting:
            each.close()
