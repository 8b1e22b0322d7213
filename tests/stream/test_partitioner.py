import random

from aiokafka.partitioner import murmur2

from moodwire.stream.partitioner import by_partition


def test_keys_go_in_order_to_the_partition_that_kafka_would_choose():
    chance = random.Random(1)
    keys = [chance.randbytes(chance.randrange(30)) for _ in range(500)]
    for count in (1, 6, 7, 1000):
        chosen = [(murmur2(key) & 0x7FFFFFFF) % count for key in keys]
        expected = [[i for i, p in enumerate(chosen) if p == wanted] for wanted in range(count)]
        assert list(map(list, by_partition(keys, count))) == expected
