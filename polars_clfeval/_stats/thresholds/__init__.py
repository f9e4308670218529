"""Which threshold should ship?"""
