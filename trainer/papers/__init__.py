"""The two papers that Moodwire grew from, reproduced: `moodwire reproduce`."""
