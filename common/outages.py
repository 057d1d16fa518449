"""What is raised while the database is away, by Django's connection or by one of our own."""

import psycopg
from django.db import InterfaceError, OperationalError

UNREACHABLE = (psycopg.OperationalError, OperationalError, InterfaceError)
