"""What every domain uses: the database, encryption, outbound HTTP, errors, and what all pages share."""
