"""The errors that memewarden raises on purpose. Each message is fit to show to a user."""


class MemewardenError(Exception):
    """Something that the user can put right."""


class UnreadableImage(MemewardenError):
    """The bytes are not an image that can be judged; the message names the cause."""


class InvalidPolicy(MemewardenError):
    """A policy cannot be used as written."""


class InvalidRecipe(MemewardenError):
    """A training recipe cannot be used as written."""


class InvalidDataset(MemewardenError):
    """A dataset has rows that cannot be used; the message names them."""


class ModelUnavailable(MemewardenError):
    """A model, or a program that it needs, cannot be loaded."""


class MissingSetting(MemewardenError):
    """A command needs a setting that is not given."""


class StoreUnavailable(MemewardenError):
    """The database, or the key to it, cannot be used."""


class QueueUnavailable(MemewardenError):
    """Redis cannot be started or reached."""


class ProcessFailed(MemewardenError):
    """A child process ended before it was ready for work."""


class PlatformUnavailable(MemewardenError):
    """The bot cannot sign in to a platform; the message says how to put that right."""


class DownloadFailed(MemewardenError):
    """A posted file cannot be fetched; the message names the cause."""


class DownloadInterrupted(DownloadFailed):
    """A download failed for a reason that may pass."""


class ActionRefused(MemewardenError):
    """A platform will not let the bot act; the message names what is missing."""


class ActionMoot(MemewardenError):
    """An action is no longer called for, as when a person has dealt with the post first."""


class Refused(MemewardenError):
    """A person asked for something that they may not do, or that can no longer be done."""
