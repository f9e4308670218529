"""How good is a model, and on which rows is it wrong?"""
