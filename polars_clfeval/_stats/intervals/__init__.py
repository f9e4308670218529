"""How sure is a value?"""
