"""A real broker with a listener for each way of logging in."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from confluent_kafka.admin import AdminClient, ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion

from harness.kafka import Kafka, another_broker
from harness.ports import free_ports

USER, PASSWORD = "lake", "correct horse-battery"
PROTOCOLS = {"tls": "SSL", "mutual": "SSL", "sasl": "SASL_SSL", "clear": "SASL_PLAINTEXT", "iam": "SASL_SSL"}
HOST = os.environ.get("NODE_IP", "127.0.0.1")
MODULES = "org.apache.kafka.common.security"


@dataclass(frozen=True)
class SecuredBroker:
    # Through its open listener.
    kafka: Kafka
    # By the names in PROTOCOLS.
    addresses: dict[str, str]
    # Holds ca, broker, client and stranger, each as .crt and .key; and `token`, the last that the iam listener got.
    folder: Path

    def set_password(self, password: str) -> None:
        """For SCRAM. The earlier one is refused from now on."""
        admin = AdminClient({"bootstrap.servers": self.kafka.address})
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            login = UserScramCredentialUpsertion(USER, ScramCredentialInfo(mechanism, 4096), password.encode())
            admin.alter_user_scram_credentials([login])[USER].result()


def make_certificate(folder: Path, name: str, issuer: str | None) -> None:
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj", f"/CN={name}"]
    command += ["-keyout", f"{name}.key", "-out", f"{name}.crt"]
    if issuer:
        command += ["-CA", f"{issuer}.crt", "-CAkey", f"{issuer}.key"]
        command += ["-addext", f"subjectAltName=IP:{HOST}", "-addext", "basicConstraints=CA:FALSE"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


@contextmanager
def secured_broker(folder: Path) -> Iterator[SecuredBroker]:
    for name, issuer in [("ca", None), ("broker", "ca"), ("client", "ca"), ("stranger", None)]:
        make_certificate(folder, name, issuer)
    (folder / "broker.pem").write_text((folder / "broker.key").read_text() + (folder / "broker.crt").read_text())
    recorder = str(Path(__file__).with_name("TokenRecorder.java"))
    subprocess.run(["javac", "-proc:none", "-cp", os.environ["KAFKA_CLASSPATH"], "-d", folder, recorder], check=True)
    ports = free_ports(len(PROTOCOLS), HOST)
    addresses = {name: f"{HOST}:{port}" for name, port in zip(PROTOCOLS, ports, strict=True)}
    protocols = ",".join(f"{name}:{protocol}" for name, protocol in PROTOCOLS.items())
    properties = f"""
        listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,{protocols}
        listener.name.sasl.scram-sha-512.connections.max.reauth.ms=10000
        ssl.keystore.type=PEM
        ssl.keystore.location={folder}/broker.pem
        ssl.truststore.type=PEM
        ssl.truststore.location={folder}/ca.crt
        listener.name.mutual.ssl.client.auth=required
        listener.name.sasl.sasl.enabled.mechanisms=SCRAM-SHA-256,SCRAM-SHA-512
        listener.name.sasl.scram-sha-256.sasl.jaas.config={MODULES}.scram.ScramLoginModule required;
        listener.name.sasl.scram-sha-512.sasl.jaas.config={MODULES}.scram.ScramLoginModule required;
        listener.name.clear.sasl.enabled.mechanisms=PLAIN
        listener.name.clear.plain.sasl.jaas.config={MODULES}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";
        listener.name.iam.sasl.enabled.mechanisms=OAUTHBEARER
        listener.name.iam.oauthbearer.sasl.jaas.config={MODULES}.oauthbearer.OAuthBearerLoginModule required \\
            unsecuredLoginStringClaim_sub="broker";
        listener.name.iam.oauthbearer.sasl.server.callback.handler.class=TokenRecorder
    """
    listeners = ",".join(f"{name}://{address}" for name, address in addresses.items())
    with another_broker(KAFKA_PROPERTIES=properties, KAFKA_LISTENERS=listeners, KAFKA_PLUGINS=str(folder)) as kafka:
        broker = SecuredBroker(kafka, addresses, folder)
        broker.set_password(PASSWORD)
        yield broker
