# Untested: no container engine was at hand. From an unpacked tarball, or a checkout after "npm run build":
#   docker build --file deploy/Dockerfile --tag oigy .
FROM node:24-slim

COPY dist /opt/oigy/dist
RUN ln -s /opt/oigy/dist/oigy.js /usr/local/bin/oigy && install -d -o node -g node -m 700 /var/lib/oigy

USER node
WORKDIR /var/lib/oigy
VOLUME /var/lib/oigy
ENV OIGY_AMQP=0.0.0.0 OIGY_HTTP=0.0.0.0 OIGY_LISTEN=0.0.0.0
EXPOSE 5672 15672 7400

HEALTHCHECK CMD ["node", "-e", "fetch('http://127.0.0.1:15672/api/health').then((r) => process.exit(r.ok ? 0 : 1))"]
ENTRYPOINT ["oigy"]
CMD ["start"]
