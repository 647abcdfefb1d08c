"""An oracle for the aggregates over their four stretches, and for values with slopes.

It knows no events and solves no equations. It gives the value of an expression at any one time, from the definitions
and in exact fractions. Times are seconds.
"""
