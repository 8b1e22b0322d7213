import asyncio
import json
from dataclasses import replace
from types import SimpleNamespace

import psutil
import pytest
import trustme
from confluent_kafka.admin import (
    AclBinding,
    AdminClient,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from cryptography.hazmat.primitives import serialization as s

from moodwire.cli.local.process import free_ports
from moodwire.cli.local.servers import Kafka, Redis
from moodwire.cli.options import variables
from moodwire.models.errors import MoodwireError
from moodwire.stream.connection import Connection
from moodwire.stream.topics import Topics, create_topics

SECRET = "s3cret-0f-the-cluster"
WRONG = "s3cret-but-wrong"
JAAS = "org.apache.kafka.common.security.{} required {};"


@pytest.fixture(scope="module")
def secured(tmp_path_factory, eventually):
    """Connections to a Kafka with a listener of each kind, and a Redis with TLS and a password."""
    folder = tmp_path_factory.mktemp("secured")
    authority = trustme.CA()
    server, client = authority.issue_cert("127.0.0.1"), authority.issue_cert("client.example")
    pem = {name: folder / f"{name}.pem" for name in ("ca", "server", "cert", "key", "stranger")}
    authority.cert_pem.write_to_path(pem["ca"])
    trustme.CA().cert_pem.write_to_path(pem["stranger"])
    client.cert_chain_pems[0].write_to_path(pem["cert"])
    client.private_key_pem.write_to_path(pem["key"])
    pem["server"].write_bytes(
        pkcs8(server.private_key_pem.bytes()) + server.cert_chain_pems[0].bytes()
    )

    mutual, sasl, clear, tls = free_ports(4)
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": pem["server"],
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": pem["ca"],
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.sasl_plaintext.sasl.enabled.mechanisms": "PLAIN",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:ada",
        "ssl.principal.mapping.rules": "RULE:^.*$/ada/",
    }
    plain = JAAS.format("plain.PlainLoginModule", f'user_ada="{SECRET}" user_bob="{SECRET}"')
    scram = JAAS.format("scram.ScramLoginModule", "")
    for name, jaas in {
        "sasl_ssl.plain": plain,
        "sasl_plaintext.plain": plain,
        "sasl_ssl.scram-sha-256": scram,
        "sasl_ssl.scram-sha-512": scram,
    }.items():
        settings[f"listener.name.{name}.sasl.jaas.config"] = jaas
    listeners = {"SSL": mutual, "SASL_SSL": sasl, "SASL_PLAINTEXT": clear}
    arguments = ["--port", "0", "--tls-port", str(tls), "--tls-auth-clients", "no"]
    arguments += ["--tls-cert-file", pem["server"], "--tls-key-file", pem["server"]]
    with (
        Redis(folder / "redis", arguments=[*arguments, "--requirepass", SECRET]),
        Kafka(folder / "kafka", settings=settings, listeners=listeners) as kafka,
    ):
        kafka.wait()
        admin = AdminClient({"bootstrap.servers": kafka.address})
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            info = ScramCredentialInfo(mechanism, 4096)
            user = UserScramCredentialUpsertion("ada", info, SECRET.encode())
            admin.alter_user_scram_credentials([user])["ada"].result()
        eventually(lambda: len(scram_credentials(admin)) == 2)
        base = Connection(
            redis=f"rediss://127.0.0.1:{tls}", redis_password=SECRET, redis_ca=pem["ca"]
        )
        user = replace(base, kafka_user="ada", kafka_password=SECRET)
        signed = replace(user, kafka=f"127.0.0.1:{sasl}", kafka_ca=pem["ca"])
        certificate = {"kafka_ca": pem["ca"], "kafka_cert": pem["cert"], "kafka_key": pem["key"]}
        yield SimpleNamespace(
            pem=pem,
            plain=signed,
            scram256=replace(signed, kafka_sasl="SCRAM-SHA-256"),
            scram512=replace(signed, kafka_sasl="SCRAM-SHA-512"),
            clear=replace(user, kafka=f"127.0.0.1:{clear}", kafka_plaintext=True),
            mutual=replace(base, kafka=f"127.0.0.1:{mutual}", **certificate),
        )
        kafka.child.stop(grace=0)


def scram_credentials(admin):
    answer = admin.describe_user_scram_credentials(["ada"])["ada"]
    return [] if answer.exception() else answer.result().scram_credential_infos


def pkcs8(key, password=None):
    locking = s.BestAvailableEncryption(password) if password else s.NoEncryption()
    loaded = s.load_pem_private_key(key, None)
    return loaded.private_bytes(s.Encoding.PEM, s.PrivateFormat.PKCS8, locking)


def refusal(connection, home):
    with pytest.raises(MoodwireError) as caught:
        connection.reach(home)
    message = str(caught.value)
    assert "\n" not in message
    assert "s3cret" not in message
    return message


@pytest.mark.parametrize("way", ["plain", "scram256", "scram512", "clear", "mutual"])
def test_both_kafka_clients_and_redis_are_let_in(secured, workspace, way):
    connection = getattr(secured, way).reach(workspace.home)
    create_topics(connection, workspace)
    assert Topics(connection, workspace).incarnation()


def test_an_encrypted_key_needs_its_password(secured, workspace, tmp_path):
    (key := tmp_path / "key.pem").write_bytes(pkcs8(secured.pem["key"].read_bytes(), b"s3cret"))
    locked = replace(secured.mutual, kafka_key=key)
    assert "MOODWIRE_KAFKA_KEY_PASSWORD" in refusal(locked, workspace.home)
    create_topics(replace(locked, kafka_key_password="s3cret").reach(workspace.home), workspace)


@pytest.mark.parametrize(
    ("way", "change", "cause"),
    [
        ("plain", {"kafka_password": WRONG}, "refused the PLAIN credentials of 'ada'"),
        ("scram512", {"kafka_password": WRONG}, "refused the SCRAM-SHA-512 credentials"),
        ("scram256", {"kafka_user": "eve"}, "refused the SCRAM-SHA-256 credentials of 'eve'"),
        ("clear", {"kafka_sasl": "SCRAM-SHA-256"}, "does not offer SCRAM-SHA-256"),
        ("plain", {"kafka_ca": "stranger"}, "certificate is not trusted"),
        ("plain", {"kafka_user": None, "kafka_password": None}, "--kafka-user"),
        ("mutual", {"kafka_cert": None, "kafka_key": None}, "--kafka-cert"),
        ("mutual", dict.fromkeys(["kafka_ca", "kafka_cert", "kafka_key"]), "--kafka-tls"),
        ("clear", {"kafka_plaintext": False}, "--kafka-plaintext"),
        ("plain", {"redis_password": WRONG}, "password is wrong or missing"),
        ("plain", {"redis_password": None}, "password is wrong or missing"),
        ("plain", {"redis_ca": "stranger"}, "--redis-ca"),
    ],
)
def test_a_wrong_setting_is_named_in_one_line(secured, workspace, way, change, cause):
    change = {name: secured.pem.get(value, value) for name, value in change.items()}
    assert cause in refusal(replace(getattr(secured, way), **change), workspace.home)


@pytest.mark.parametrize("command", [["worker"], ["feed", "-"], ["dead"], ["up"]])
def test_a_command_with_wrong_credentials_prints_one_line(secured, offline, command):
    wrong = replace(secured.scram512, kafka_password=WRONG)
    done = offline.run(*command, input="", **variables(wrong))
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert "refused the SCRAM-SHA-512 credentials" in line
    assert WRONG not in line


def allow(admin, user, kind, prefix, *operations):
    rights = [
        AclBinding(kind, prefix, "PREFIXED", f"User:{user}", "*", operation, "ALLOW")
        for operation in operations
    ]
    for answer in admin.create_acls(rights).values():
        answer.result()


def test_the_pipeline_runs_with_the_documented_rights_and_shows_no_secret(
    secured, offline, workspace, tmp_path
):
    (posts := tmp_path / "posts.jsonl").write_text('{"text": "so happy :)"}\n' * 20)
    own = replace(workspace, raw_topic="acme.in", scored_topic="acme.out")
    admin = AdminClient(secured.scram512.confluent_options())
    for prefix in ("acme.", own.workspace):
        allow(admin, "bob", "TOPIC", prefix, "READ", "WRITE", "DESCRIBE", "DESCRIBE_CONFIGS")
    allow(admin, "bob", "GROUP", own.group, "READ")
    allow(admin, "bob", "TRANSACTIONAL_ID", own.group, "WRITE")
    env = variables(replace(secured.plain, kafka_user="bob"), own)
    assert "have these topics created for you: acme.in" in offline.run("up", posts, **env).stderr

    create_topics(secured.scram512, own)
    env["MOODWIRE_LOG"] = "debug"
    log = tmp_path / "log"
    up = offline.start("up", posts, "--until-done", "--keep", "--no-trainer", log=log, **env)
    up.wait_until(lambda: '{"read"' in log.read_text(), 300)
    family = psutil.Process(up.process.pid).children(recursive=True)
    arguments = [word for process in family for word in process.cmdline()]
    up.stop()
    [summary] = [line for line in log.read_text().splitlines() if line.startswith('{"read"')]
    assert json.loads(summary)["scored"] == 20
    assert "worker" in arguments
    assert SECRET not in log.read_text() + " ".join(arguments) + repr(secured.scram512)
    assert workspace.topic("raw") not in admin.list_topics(timeout=60).topics


def test_servers_that_are_not_there_get_one_clear_message(workspace):
    [port] = free_ports(1)
    assert "run `moodwire up` first" in refusal(Connection(), workspace.home)
    assert "nothing answers" in refusal(Connection(kafka=f"127.0.0.1:{port}"), workspace.home)
    with pytest.raises(MoodwireError, match=f"Redis at redis://127.0.0.1:{port}: "):
        Connection(redis=f"redis://:{SECRET}@127.0.0.1:{port}").check_redis()


@pytest.mark.parametrize("url", ["s3cret@127.0.0.1", "redis://:s3cret/x@127.0.0.1:1", "redis://["])
def test_a_malformed_redis_url_is_refused_without_being_quoted(url):
    with pytest.raises(MoodwireError, match="--redis takes a URL") as caught:
        Connection(redis=url).check_redis()
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize("brokers", ["127.0.0.1:port", "SSL://127.0.0.1:1", "a:s3cret@127.0.0.1:1"])
def test_malformed_brokers_are_refused_without_being_quoted(brokers):
    with pytest.raises(MoodwireError, match="--kafka takes brokers as host:port") as caught:
        asyncio.run(Connection(kafka=brokers).check_kafka())
    assert "s3cret" not in str(caught.value)
