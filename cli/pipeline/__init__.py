"""The parts of `moodwire up`: its servers, services, display and saved results."""
