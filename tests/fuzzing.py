def damaged(sound, dice):
    """With a few bytes changed, most often near an end, where formats keep their structure."""
    content = bytearray(sound)
    for _ in range(dice.randint(1, 3)):
        near = dice.randrange(min(len(content), dice.choice([200, 1500])))
        at = dice.choice([near, len(content) - 1 - near, dice.randrange(len(content))])
        content[at] = dice.choice([0, 1, 255, dice.randrange(256), content[at] ^ 1])
    return bytes(content[: dice.randrange(len(content))] if dice.random() < 0.1 else content)
