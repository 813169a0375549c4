# This image is untested. Build it in an unpacked tarball, or in a checkout after "npm run build":
#   docker build --file deploy/Dockerfile --tag oigy .
FROM node:24-slim

COPY dist /opt/oigy/dist
RUN ln -s /opt/oigy/dist/oigy.js /usr/local/bin/oigy && install -d -o node -g node -m 700 /var/lib/oigy

USER node
WORKDIR /var/lib/oigy
VOLUME /var/lib/oigy
# No OIGY_ variable is set here, as it would override the file that "oigy init" or "oigy join" writes.
EXPOSE 5671 15671 7400

HEALTHCHECK CMD ["oigy", "health"]
ENTRYPOINT ["oigy"]
CMD ["start"]
