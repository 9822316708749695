"""The thesis's Active Shape Model, from mask to landmarks and back.

Points are rows of (x, y, z) in the scan's frame: mm from its centre, along its axes nearest to
the patient's left, back and head. See `Grid.frame`.
"""
