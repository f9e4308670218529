"""Which model or group is better?"""
