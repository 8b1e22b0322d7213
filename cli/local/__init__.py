"""Real Kafka and Redis on this machine, and the processes that `moodwire up` looks after."""
