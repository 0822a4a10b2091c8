"""Tests `IrcSource` against InspIRCd and a scripted Twitch server, both on loopback."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import ExitStack, closing, contextmanager

import pytest
import trustme

from streams.readers.options import ReadOptions
from streams.sources.registry import build_sources
from streams.sources.settings import IrcServerSettings, SourceSettings
from streams.store.database import open_store
from streams.store.posts import select_posts
from tests.support.kafka_harness import find_free_ports
from tests.support.processes import run_service, wait_until

INSPIRCD = shutil.which("inspircd", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
needs_inspircd = pytest.mark.skipif(not INSPIRCD, reason="InspIRCd is not installed")

CONFIG_TEMPLATE = """
<server name="irc.test" description="test" network="test">
<admin name="test" nick="test" email="test@irc.test">
<path datadir="{directory}" logdir="{directory}" runtimedir="{directory}">
<bind address="127.0.0.1" port="{port}" type="clients">
<bind address="127.0.0.1" port="{tls_port}" type="clients" sslprofile="tls">
<sslprofile name="tls" provider="gnutls" certfile="{directory}/cert.pem"
    keyfile="{directory}/key.pem" dhfile="" requestclientcert="no">
<connect allow="*" resolvehostnames="no" useident="no" localmax="50" globalmax="50"
    threshold="1000" commandrate="1000000">
<dns server="127.0.0.1" timeout="1">
<options defaultmodes="not">
<module name="cap"><module name="ircv3"><module name="ircv3_batch"><module name="ircv3_ctctags">
<module name="ircv3_msgid"><module name="ircv3_servertime"><module name="ssl_gnutls">
<module name="chanhistory"><chanhistory maxlines="50" prefixmsg="no" bots="yes">
"""


class InspircdServer:
    def __init__(self, directory):
        self.port, self.tls_port = find_free_ports(2)
        self.ca_file = str(directory / "ca.pem")
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca_file)
        certificate = authority.issue_cert("127.0.0.1")
        certificate.cert_chain_pems[0].write_to_path(directory / "cert.pem")
        certificate.private_key_pem.write_to_path(directory / "key.pem")
        self._config_path = directory / "inspircd.conf"
        self._config_path.write_text(CONFIG_TEMPLATE.format(directory=directory, **vars(self)))

    @contextmanager
    def run_process(self):
        command = [INSPIRCD, "--nofork", "--runasroot", "--nopid", "--config", self._config_path]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert any("is now running" in line for line in process.stdout)
                yield
            finally:
                process.kill()


class IrcPeer:
    """The test's end of an IRC connection, as either a client or a server."""

    def __init__(self, connection):
        connection.settimeout(60)
        self._connection, self._reader = connection, connection.makefile(encoding="utf-8")
        self.received_lines = []

    def send_lines(self, *lines):
        self._connection.sendall("".join(f"{line}\r\n" for line in lines).encode())

    def wait_for_line(self, text):
        for line in self._reader:
            self.received_lines.append(line.strip())
            if text in line:
                return line.strip()
        raise AssertionError(f"no {text} in {self.received_lines}")

    def post_message(self, text):
        self.send_lines(f"PRIVMSG #tea :{text}", "PING sync")
        self.wait_for_line("sync")

    def close(self):
        self._reader.close()
        self._connection.close()


@contextmanager
def connect_clients(server, *nicks):
    """Yield a client for each of `nicks`, joined to #tea with history playback enabled."""
    with ExitStack() as stack:
        peers = []
        for nick in nicks:
            peer = IrcPeer(socket.create_connection(("127.0.0.1", server.port)))
            peers.append(stack.enter_context(closing(peer)))
            peer.send_lines(f"NICK {nick}", f"USER {nick} 0 * :{nick}")
        for peer in peers:
            peer.wait_for_line(" 001 ")
            peer.send_lines("JOIN #tea", "MODE #tea +H 50:1h", "PING joined")
            peer.wait_for_line("joined")
        yield peers


def build_source(address, settings, directory):
    (source,) = build_sources([address], ReadOptions(), settings, directory)
    return source


@needs_inspircd
def test_irc_source_stores_each_post_once_across_restarts(tmp_path, hubbub):
    server = InspircdServer(tmp_path)
    (tmp_path / "hubbub.toml").write_text(
        f'[sources.irc."127.0.0.1"]\nca_file = "{server.ca_file}"'
    )
    serve_arguments = "serve", f"ircs://127.0.0.1:{server.tls_port}/#tea", "--config", "hubbub.toml"

    def load_posts():
        with open_store(tmp_path / "hubbub-data") as db:
            return list(select_posts(db, "ORDER BY seq"))

    with ExitStack() as monitor_stack:
        # The third client occupies the monitor's nick.
        with (
            server.run_process(),
            connect_clients(server, "wren", "thorn", "hubbub") as (wren, thorn, _),
        ):
            service = monitor_stack.enter_context(run_service(tmp_path, *serve_arguments))
            wait_until(lambda: service.request("/readyz")[0] == 200)
            wren.post_message("does anyone know how to descale a kettle?")
            thorn.post_message("which train goes to the coast on sundays?")
            wait_until(lambda: len(load_posts()) == 2)

        wait_until(lambda: service.request("/readyz")[0] == 503)
        assert 'hubbub_source_connected{source="ircs://127.0.0.1' in service.request("/metrics")[1]
        wait_until(
            lambda: not json.loads(hubbub("status", "--json").stdout)["sources"][0]["connected"]
        )

        with (
            server.run_process(),
            connect_clients(server, "wren", "moss", "fern") as (wren, moss, fern),
        ):
            moss.post_message("wren: boil some vinegar in the kettle")
            fern.post_message("thorn: the nine o'clock train does")
            wait_until(lambda: len(load_posts()) == 4)
            monitor_stack.close()
            assert "not running" in hubbub("status").stdout

            # The server now plays back two posts that are already stored, and a new one.
            wren.post_message("moss: thanks, I will try vinegar")
            with run_service(tmp_path, *serve_arguments):
                wait_until(lambda: len(load_posts()) >= 5)
            assert not [
                line for line in wren.received_lines if ":hubbub" in line and "PRIVMSG" in line
            ]

    conversations = {}
    for post in load_posts():
        conversations.setdefault(post.conversation, []).append(post.user)
    assert list(conversations.values()) == [["wren", "moss", "wren"], ["thorn", "fern"]]


@needs_inspircd
@pytest.mark.parametrize(("host", "is_trusted"), [("127.0.0.1", False), ("localhost", True)])
def test_irc_source_verifies_certificate(tmp_path, run_source, host, is_trusted):
    server = InspircdServer(tmp_path)
    settings = SourceSettings(
        irc={host: IrcServerSettings(ca_file=server.ca_file if is_trusted else None)}
    )
    address = f"ircs://{host}:{server.tls_port}/tea"
    with server.run_process(), run_source(build_source(address, settings, tmp_path)) as health:
        wait_until(lambda: "certificate verify failed" in health.problem, 20)


def test_twitch_source_reads_anonymously_and_reconnects(tmp_path, run_source, ingest_queue):
    def format_post(number, text):
        tags = f"@display-name=Wren;id=m{number};room-id=7;tmi-sent-ts=177244560{number}000"
        return f"{tags} :wren!wren@wren.tmi.twitch.tv PRIVMSG #tea :{text}"

    @contextmanager
    def accept_twitch_client(listener):
        with closing(IrcPeer(listener.accept()[0])) as client:
            nick = client.wait_for_line("NICK").split()[1]
            client.send_lines(":tmi.twitch.tv CAP * ACK :twitch.tv/tags twitch.tv/commands")
            client.send_lines(f":tmi.twitch.tv 001 {nick} :Welcome, GLHF!", "PING :tmi.twitch.tv")
            client.wait_for_line("JOIN #tea")
            client.send_lines(f":{nick}!{nick}@{nick}.tmi.twitch.tv JOIN #tea")
            assert nick.startswith("justinfan")
            assert client.received_lines[0] == "CAP REQ :twitch.tv/tags twitch.tv/commands"
            yield client

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        address = f"irc://127.0.0.1:{listener.getsockname()[1]}"
        settings = SourceSettings(twitch_server=address, silence_s=1)
        twitch_source = build_source("twitch://Tea", settings, tmp_path)
        with run_source(twitch_source) as health, accept_twitch_client(listener) as first_peer:
            first_peer.send_lines(format_post(1, "before"), ":tmi.twitch.tv RECONNECT")
            with accept_twitch_client(listener) as second_peer:
                timeout_prefix = (
                    "@ban-duration=600;tmi-sent-ts=1772445603000 :tmi.twitch.tv CLEARCHAT"
                )
                second_peer.send_lines(format_post(2, "after"), f"{timeout_prefix} #tea :wren")
                # This connection now becomes idle, without closing.
                with accept_twitch_client(listener):
                    wait_until(lambda: health.connected, 20)

    actual = [
        (event.community, event.room, event.kind, event.user, event.text)
        for event in ingest_queue.events
    ]
    assert actual == [
        ("twitch", "#tea", "post", "wren", "before"),
        ("twitch", "#tea", "post", "wren", "after"),
        ("twitch", "#tea", "ban", "wren", "timeout for 600 s"),
    ]
