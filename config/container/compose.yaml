# Windrow and a broker. docs/how-to/run-in-a-container.md says how to load the image and make the two passwords.
name: windrow

x-common: &common
  # Not unless-stopped: Docker takes the SIGHUP of a reload for a stop, and then starts nothing at the next boot.
  restart: always
  # Time to write a large state to a slow card.
  stop_grace_period: 5m
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: json-file
    options: { max-size: 5m, max-file: "2" }

services:
  windrow:
    <<: *common
    image: windrow:latest
    # No registry has this image, so whatever one offers under its name is somebody else's.
    pull_policy: never
    # Windrow then stops first, while the broker can still confirm its last acknowledgements.
    depends_on: [mosquitto]
    # Three times the default max_memory. Raise them together.
    mem_limit: 384m
    secrets: [windrow]
    volumes:
      # The folder, because a mounted file stays the old one when an editor replaces it.
      - .:/etc/windrow:ro
      - state:/var/lib/windrow

  mosquitto:
    <<: *common
    image: docker.io/library/eclipse-mosquitto:2.0
    user: "1883:1883"
    entrypoint: [/bin/sh, /mosquitto/config/start-mosquitto.sh]
    ports:
      # "1883:1883" lets in sensors on other machines. There is no TLS, so their password can be read on the way.
      - "127.0.0.1:1883:1883"
    # Each is a user of the broker.
    secrets: [windrow, sensors]
    tmpfs: ["/tmp:mode=1777"]
    volumes:
      - .:/mosquitto/config:ro
      - broker:/mosquitto/data

secrets:
  windrow: { file: secrets/windrow }
  sensors: { file: secrets/sensors }

volumes:
  state:
  broker:
