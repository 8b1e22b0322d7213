"""Where Kafka and Redis are, and how to be let in."""

import asyncio
import re
import ssl
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import urlsplit

import msgspec
from aiokafka.conn import collect_hosts, create_conn
from aiokafka.errors import KafkaError, UnsupportedSaslMechanismError
from aiokafka.protocol.metadata import MetadataRequest
from redis import AuthenticationError, Redis, RedisError
from redis.asyncio import Redis as AsyncRedis

from moodwire.models.errors import MoodwireError

CONNECT_SECONDS = 10
REPLY_SECONDS = 30
# A worker drops a connection that is silent for this long, as to a machine that has vanished.
SILENT_SECONDS = 15
# Marks the address of the cluster that `moodwire up --kafka memory` runs.
IN_MEMORY = "memory://"

_BROKER = re.compile(r"([\w.-]+|\[[\w:.%]+\])(:\d{1,5})?")


class Addresses(msgspec.Struct, frozen=True, kw_only=True):
    """What a running `moodwire up` leaves under the home folder for the other commands."""

    v: Literal[1] = 1
    kafka: str | None
    redis: str | None

    @staticmethod
    def path(home: Path) -> Path:
        return home / "servers.json"


@dataclass(frozen=True, kw_only=True)
class Connection:
    kafka: str | None = None
    """Kafka brokers, as host:port,host:port. By default, the one that `moodwire up` is running."""
    kafka_tls: bool = False
    """Reach Kafka over TLS. A CA, a certificate or a user turns this on."""
    kafka_ca: Path | None = None
    """A PEM file of the authorities that sign the brokers' certificates, if not the system's."""
    kafka_cert: Path | None = None
    """A PEM certificate to show the brokers, for mutual TLS."""
    kafka_key: Path | None = None
    """That certificate's private key, if it is in a file of its own."""
    kafka_key_password: str | None = field(default=None, repr=False)
    """The password of that key. Prefer the variable: other users can see a flag."""
    kafka_user: str | None = None
    """The SASL user name."""
    kafka_password: str | None = field(default=None, repr=False)
    """The SASL password. Prefer the variable: other users can see a flag."""
    kafka_sasl: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    """The SASL mechanism."""
    kafka_plaintext: bool = False
    """Sign in without TLS, for brokers with a SASL_PLAINTEXT listener."""
    redis: str | None = field(default=None, repr=False)
    """A redis:// URL, or rediss:// for TLS. By default, the one that `moodwire up` is running."""
    redis_password: str | None = field(default=None, repr=False)
    """The Redis password. Prefer the variable: other users can see a flag."""
    redis_ca: Path | None = None
    """A PEM file of the authorities that sign Redis's certificate, if not the system's."""

    def __post_init__(self) -> None:
        if bool(self.kafka_user) != bool(self.kafka_password):
            raise MoodwireError("SASL needs both --kafka-user and MOODWIRE_KAFKA_PASSWORD.")
        if self.kafka_key and not self.kafka_cert:
            raise MoodwireError("--kafka-key needs its certificate: give --kafka-cert too.")
        if self.kafka_plaintext and (self.kafka_tls or self.kafka_ca or self.kafka_cert):
            raise MoodwireError("--kafka-plaintext contradicts the TLS settings: drop one side.")
        if self.redis_ca and not (self.redis or "").startswith("rediss://"):
            raise MoodwireError("--redis-ca is for TLS: give --redis a rediss:// URL.")

    def reach(self, home: Path) -> Self:
        """These settings with both addresses filled in, once both servers have answered."""
        found = self.located(home)
        asyncio.run(found.check_kafka())
        found.check_redis()
        return found

    def located(self, home: Path) -> Self:
        """These settings, with the addresses that `moodwire up` left in place of missing ones."""
        try:
            left = msgspec.json.decode(Addresses.path(home).read_bytes(), type=Addresses)
        except FileNotFoundError:
            return self
        return replace(self, kafka=self.kafka or left.kafka, redis=self.redis or left.redis)

    @property
    def brokers(self) -> list[str]:
        if not self.kafka:
            raise MoodwireError(
                "No Kafka to use: run `moodwire up` first, or name your brokers with --kafka."
            )
        named = self.kafka.removeprefix(IN_MEMORY).split(",")
        return [broker.strip() for broker in named if broker.strip()]

    @property
    def in_memory(self) -> bool:
        return (self.kafka or "").startswith(IN_MEMORY)

    @property
    def security_protocol(self) -> str:
        if self.kafka_user:
            return "SASL_PLAINTEXT" if self.kafka_plaintext else "SASL_SSL"
        return "SSL" if self.kafka_tls or self.kafka_ca or self.kafka_cert else "PLAINTEXT"

    def kafka_options(self) -> dict[str, Any]:
        """Keyword arguments for aiokafka's producer, consumer and admin client."""
        return {
            "bootstrap_servers": self.brokers,
            "request_timeout_ms": SILENT_SECONDS * 1000,
            **self.kafka_security(),
        }

    def kafka_security(self) -> dict[str, Any]:
        options: dict[str, Any] = {"security_protocol": self.security_protocol}
        if self.security_protocol.endswith("SSL"):
            options["ssl_context"] = self._kafka_context()
        if self.kafka_user:
            options["sasl_mechanism"] = self.kafka_sasl
            options["sasl_plain_username"] = self.kafka_user
            options["sasl_plain_password"] = self.kafka_password
        return options

    def confluent_options(self) -> dict[str, Any]:
        """The same as `kafka_options`, in the words of confluent-kafka."""
        options = {
            "bootstrap.servers": ",".join(self.brokers),
            "security.protocol": self.security_protocol,
            "ssl.ca.location": self.kafka_ca,
            "ssl.certificate.location": self.kafka_cert,
            "ssl.key.location": self.kafka_key or self.kafka_cert,
            "ssl.key.password": self.kafka_key_password,
            "sasl.mechanism": self.kafka_user and self.kafka_sasl,
            "sasl.username": self.kafka_user,
            "sasl.password": self.kafka_password,
        }
        return {name: str(value) for name, value in options.items() if value}

    def redis_client(self, **options: Any) -> Redis:
        return Redis.from_url(**self._redis_options() | options)

    def async_redis_client(self, **options: Any) -> AsyncRedis:
        return AsyncRedis.from_url(**self._redis_options() | options)

    @property
    def redis_address(self) -> str:
        """The Redis URL without any credentials, fit for a message."""
        url = urlsplit(self.redis or "")
        return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"

    async def check_kafka(self) -> None:
        """Raises one clear error unless some broker lets us in."""
        if not self.brokers or not all(_BROKER.fullmatch(broker) for broker in self.brokers):
            raise MoodwireError("--kafka takes brokers as host:port,host:port, with no scheme.")
        security = self.kafka_security()
        # A client reports every failure alike, as "unable to bootstrap". A connection says why.
        for host, port, _ in collect_hosts(self.brokers):
            try:
                async with asyncio.timeout(CONNECT_SECONDS):
                    link = await create_conn(host, port, **security)
                    try:
                        await link.send(MetadataRequest([]))
                    finally:
                        link.close()
                return
            except (OSError, OverflowError, KafkaError) as error:
                cause = self._kafka_cause(error)
        raise MoodwireError(f"Cannot use Kafka at {self.kafka}: {cause}.")

    def check_redis(self) -> None:
        """Raises one clear error unless Redis lets us in."""
        try:
            # An @ after the host is the end of a password with an unescaped / or ? in it.
            if "@" in "".join(urlsplit(self.redis or "")[2:]):
                raise ValueError
            with self.redis_client(socket_timeout=CONNECT_SECONDS) as client:
                client.ping()
            return
        except ValueError:
            # The error may quote a password that was not percent-encoded.
            raise MoodwireError(
                "--redis takes a URL such as redis://host:6379/0, or rediss:// for TLS. "
                "Put a password in MOODWIRE_REDIS_PASSWORD."
            ) from None
        except AuthenticationError:
            cause = "the password is wrong or missing. Check MOODWIRE_REDIS_PASSWORD"
        except (RedisError, OSError) as error:
            advice = (
                "--redis-ca" if "CERTIFICATE" in str(error) else "--redis, and that it is running"
            )
            cause = f"{str(error).rstrip('.')}. Check {advice}"
        raise MoodwireError(f"Cannot use Redis at {self.redis_address}: {cause}.")

    def _redis_options(self) -> dict[str, Any]:
        if not self.redis:
            raise MoodwireError(
                "No Redis to use: run `moodwire up` first, or name your server with --redis."
            )
        return {
            "url": self.redis,
            "password": self.redis_password,
            "socket_connect_timeout": CONNECT_SECONDS,
            "socket_timeout": REPLY_SECONDS,
        } | ({"ssl_ca_certs": str(self.redis_ca)} if self.redis_ca else {})

    def _kafka_context(self) -> ssl.SSLContext:
        path = self.kafka_ca
        try:
            context = ssl.create_default_context(cafile=path)
            if path := self.kafka_cert:
                # With no password at all, OpenSSL would prompt on the terminal for one.
                context.load_cert_chain(path, self.kafka_key, self.kafka_key_password or "")
        except OSError as error:
            raise MoodwireError(
                f"Cannot load {path}: {error.strerror}. Certificates and keys must be PEM files, "
                "and an encrypted key needs MOODWIRE_KAFKA_KEY_PASSWORD."
            ) from None
        return context

    def _kafka_cause(self, error: Exception) -> str:
        if isinstance(error, ssl.SSLCertVerificationError):
            return f"its certificate is not trusted ({error.verify_message}). Check --kafka-ca"
        if isinstance(error, UnsupportedSaslMechanismError):
            return f"it does not offer {self.kafka_sasl}. Check --kafka-sasl"
        if "Authentication" in type(error).__name__:
            return (
                f"it refused the {self.kafka_sasl} credentials of {self.kafka_user!r}. "
                "Check --kafka-user, MOODWIRE_KAFKA_PASSWORD and --kafka-sasl"
            )
        if isinstance(error, KafkaError | ssl.SSLError | ConnectionResetError):
            return (
                f"it hung up on a {self.security_protocol} connection. Check whether its listener "
                "wants TLS (--kafka-tls), a certificate (--kafka-cert), SASL (--kafka-user) or "
                "SASL without TLS (--kafka-plaintext)"
            )
        return "nothing answers there. Check --kafka, and that the brokers are running"
