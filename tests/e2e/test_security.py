"""TLS and logins, against a real broker."""

import base64
import ssl
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch
from urllib.parse import parse_qs, urlsplit
from urllib.request import ProxyHandler, build_opener

import pytest
from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from e2e.table import SCHEMA, events
from harness.change_log import ChangeLog, mirrored
from harness.manifests import table_set
from harness.secured import PASSWORD, USER, secured_broker
from harness.storage import Location

pytestmark = pytest.mark.xdist_group("secured")
WRONG = "not-the-password"


@pytest.fixture(scope="module")
def broker(kafka, tmp_path_factory):
    with secured_broker(tmp_path_factory.mktemp("secured")) as started:
        yield started


def ref(key):
    return {"secretKeyRef": {"name": "login", "key": key}}


def secret(broker):
    files = {file.name: file.read_text() for file in broker.folder.iterdir() if file.suffix in (".crt", ".key")}
    keys = files | {"password": PASSWORD + "\n", "wrong": WRONG}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": keys}


def login(mechanism, password="password"):
    return {"mechanism": mechanism, "username": {"value": USER}, "password": ref(password)}


def identity(name):
    return {"ca": ref("ca.crt"), "certificate": ref(f"{name}.crt"), "key": ref(f"{name}.key")}


TRUST = {"tls": {"ca": ref("ca.crt")}}


def writer_through(table, broker, listener, settings):
    writer = table.writer(broker=broker.kafka, kafka={"bootstrapServers": broker.addresses[listener]} | settings)
    writer.send(events(0, 3))
    return writer


@pytest.mark.parametrize(
    ("listener", "settings"),
    [
        ("tls", TRUST),
        ("mutual", {"tls": identity("client")}),
        ("sasl", TRUST | {"sasl": login("ScramSha256")}),
        ("sasl", TRUST | {"sasl": login("ScramSha512")}),
        ("clear", {"sasl": login("Plain")}),
    ],
)
def test_reads_through_a_secured_listener(on_disk, tributary, broker, listener, settings):
    table = on_disk("append")
    tributary.catch_up(secret(broker), *table.manifests(writer_through(table, broker, listener, settings)))
    table.assert_holds(events(0, 3))


def test_a_set_reads_through_a_secured_listener(tributary, broker, tmp_path):
    log, lake = ChangeLog(broker.kafka), Location.local(tmp_path / "lake")
    log.fill("orders")
    shop = table_set("shop", lake, broker.addresses["sasl"], log.pattern)
    shop["spec"]["writer"]["source"]["kafka"] |= TRUST | {"sasl": login("ScramSha512")}
    tributary.catch_up(secret(broker), shop)
    assert mirrored(lake / "orders") == log.rows("orders")

    shop["spec"]["writer"]["source"]["kafka"]["sasl"] = login("ScramSha512", "wrong")
    assert WRONG not in tributary.stall("AuthenticationFailed", secret(broker), shop)


@pytest.mark.parametrize(
    ("listener", "settings"),
    [
        ("tls", {"tls": {}}),
        ("mutual", {"tls": identity("stranger")}),
        ("sasl", TRUST | {"sasl": login("ScramSha512", "wrong")}),
        ("clear", {"sasl": login("Plain", "wrong")}),
        ("clear", {"sasl": login("Plain", "absent")}),
    ],
)
def test_a_refused_login_is_named_and_shows_no_secret(on_disk, tributary, broker, listener, settings):
    table = on_disk("append")
    tributary.variables = {"RUST_LOG": "info,librdkafka=debug"}
    tributary.stall(
        "AuthenticationFailed", secret(broker), *table.manifests(writer_through(table, broker, listener, settings))
    )
    assert not any(text in tributary.processes[0].log for text in (WRONG, PASSWORD, "PRIVATE KEY"))


def test_msk_gets_a_token_signed_as_awss_own_library_signs_it(on_disk, tributary, broker):
    table, keys = on_disk("append"), Credentials("AKIDTEST", "secret/key+", "session/token+=")
    names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"]
    tributary.variables = dict(zip(names, [keys.access_key, keys.secret_key, keys.token], strict=True))
    writer = writer_through(table, broker, "iam", TRUST | {"sasl": {"mechanism": "AwsMskIam", "region": "eu-west-1"}})
    tributary.catch_up(secret(broker), *table.manifests(writer))
    table.assert_holds(events(0, 3))

    ours = urlsplit(base64.urlsafe_b64decode((broker.folder / "token").read_text() + "==").decode())
    query = parse_qs(ours.query)
    request = AWSRequest("GET", "https://kafka.eu-west-1.amazonaws.com/", params={"Action": "kafka-cluster:Connect"})
    signed_at = datetime.strptime(query["X-Amz-Date"][0], "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC)
    with patch("botocore.auth.get_current_datetime", return_value=signed_at):
        SigV4QueryAuth(keys, "kafka-cluster", "eu-west-1", expires=900).add_auth(request)
    theirs = urlsplit(request.url)
    assert (ours.netloc, query) == (theirs.netloc, parse_qs(theirs.query) | {"User-Agent": ["tributary"]})


def test_a_registry_behind_mutual_tls_and_a_password(on_disk, tributary, registry, broker):
    class Front(BaseHTTPRequestHandler):
        def do_GET(self):
            is_known = (
                self.headers["Authorization"] == "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
            )
            self.send_response(200 if is_known else 401)
            body = build_opener(ProxyHandler({})).open(registry.url + self.path).read() if is_known else b""
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=broker.folder / "ca.crt")
    context.load_cert_chain(broker.folder / "broker.pem")
    context.verify_mode = ssl.CERT_REQUIRED
    with ThreadingHTTPServer(("127.0.0.1", 0), Front) as front:
        front.socket = context.wrap_socket(front.socket, server_side=True)
        threading.Thread(target=front.serve_forever, daemon=True).start()
        access = {
            "url": f"https://127.0.0.1:{front.server_port}",
            "tls": identity("client"),
            "username": {"value": USER},
        }
        table = on_disk("append")
        writer = table.writer(format={"type": "Avro", "schemaRegistry": access | {"password": ref("wrong")}})
        writer.send(list(map(registry.avro(writer.topic, SCHEMA), events(0, 3))))
        assert WRONG not in tributary.stall("AuthenticationFailed", secret(broker), *table.manifests(writer))
        writer.spec["format"]["schemaRegistry"]["password"] = ref("password")
        tributary.catch_up(secret(broker), *table.manifests(writer))
        front.shutdown()
    table.assert_holds(events(0, 3))
