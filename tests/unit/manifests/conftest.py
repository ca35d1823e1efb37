from tests.support.workspace import affidavit  # noqa: F401
