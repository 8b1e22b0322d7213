import pytest
from confluent_kafka.admin import AdminClient, ConfigResource

from moodwire.models.errors import MoodwireError
from moodwire.stream.settings import Retention, TopicSettings
from moodwire.stream.topics import create_topics


def test_new_topics_expire_text_by_arrival_time_and_are_then_left_alone(servers, workspace):
    create_topics(servers, workspace, TopicSettings(partitions=2), Retention(text_hours=3))
    # Creating anything with these settings would fail.
    create_topics(servers, workspace, TopicSettings(partitions=9, replication=5))

    admin = AdminClient(servers.confluent_options())
    for kind in ("raw", "scored", "labeled", "dead"):
        (answer,) = admin.describe_configs(
            [ConfigResource("topic", workspace.topic(kind))]
        ).values()
        config = {name: entry.value for name, entry in answer.result().items()}
        assert config["retention.ms"] == "10800000"
        assert config["segment.ms"] == "3600000"
        assert config["message.timestamp.type"] == "LogAppendTime"
    assert len(admin.list_topics().topics[workspace.topic("raw")].partitions) == 2


def test_a_refusal_names_its_cause_and_the_topics_to_create(servers, workspace):
    with pytest.raises(MoodwireError, match=rf"replication factor.*{workspace.topic('dead')}"):
        create_topics(servers, workspace, TopicSettings(replication=5))
