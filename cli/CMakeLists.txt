# The ferrule command.
