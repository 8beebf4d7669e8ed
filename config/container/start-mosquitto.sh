#!/bin/sh
# Starts mosquitto with a user for each of the container's secrets: the file's name, with its text for a password.
set -eu
umask 077

for secret in /run/secrets/*; do
    password=$(cat "$secret")
    if [ -z "$password" ]; then
        echo "$secret is empty: write a password in it" >&2
        exit 1
    fi
    printf '%s:%s\n' "${secret##*/}" "$password"
done >/tmp/passwords
mosquitto_passwd -U /tmp/passwords
exec /usr/sbin/mosquitto -c /mosquitto/config/mosquitto.conf
