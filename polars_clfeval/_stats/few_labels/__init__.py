"""What do a few true labels say of all rows?"""
