from tests.support.workspace import affidavit, built, refused  # noqa: F401
