# check=skip=InvalidDefaultArgInFrom

# Every recipe and variant. Build it through docker-bake.hcl, which sets the arguments.
# There is no `syntax` line and no tool image: each would be another pull.
ARG BASE
ARG ADDON

# Replaced by the PIP_FIND_LINKS folder, where there is one.
FROM scratch AS wheels

# The dependency layer depends on the lock alone, so editing source does not reinstall anything.
# Index settings are secrets because they may hold credentials.
FROM ${BASE} AS packages
ARG RECIPE
ARG VARIANT
RUN --mount=source=cli/pinbook/install.py,target=/build/install.py \
    --mount=source=images/locks,target=/build/locks \
    --mount=source=recipes/${RECIPE}/locks/${VARIANT}.txt,target=/build/lock.txt \
    --mount=from=wheels,target=/build/wheels \
    --mount=type=cache,id=pinbook,target=/build/cache \
    --mount=type=secret,id=SSL_CERT_FILE --mount=type=secret,id=PIP_INDEX_URL \
    --mount=type=secret,id=PIP_EXTRA_INDEX_URL --mount=type=secret,id=PIP_FIND_LINKS \
    --mount=type=secret,id=PIP_NO_INDEX --mount=type=secret,id=PIP_TRUSTED_HOST \
    python /build/install.py /opt/pinbook/venv

FROM packages AS packages-addon
ARG ADDON
RUN --mount=source=cli/pinbook/install.py,target=/build/install.py \
    --mount=source=images/locks,target=/build/locks \
    --mount=source=recipes/${RECIPE}/locks/${VARIANT}-${ADDON}.txt,target=/build/lock.txt \
    --mount=from=wheels,target=/build/wheels \
    --mount=type=cache,id=pinbook,target=/build/cache \
    --mount=type=secret,id=SSL_CERT_FILE --mount=type=secret,id=PIP_INDEX_URL \
    --mount=type=secret,id=PIP_EXTRA_INDEX_URL --mount=type=secret,id=PIP_FIND_LINKS \
    --mount=type=secret,id=PIP_NO_INDEX --mount=type=secret,id=PIP_TRUSTED_HOST \
    python /build/install.py /opt/pinbook/addon /opt/pinbook/venv
ENV PINBOOK_ADDON_PYTHON=/opt/pinbook/addon/bin/python

FROM packages${ADDON:+-addon}
ARG BASE
ARG IMAGE
RUN --mount=source=shared/src,target=/build/shared \
    --mount=source=recipes/${RECIPE},target=/build/recipe \
    --mount=source=images/entrypoint.py,target=/build/entrypoint.py \
    cd /opt/pinbook && mkdir shared recipes \
    && cp -r /build/shared shared/src && cp -r /build/recipe "recipes/${RECIPE}" \
    && cp /build/entrypoint.py . \
    && python -m compileall -q --invalidation-mode checked-hash shared recipes/*/src \
    && chmod -R u=rwX,go=rX shared recipes entrypoint.py \
    && install -d -m 1777 /cache && install -d -m 1777 -o 65534 -g 65534 /out
ENV PATH=/opt/pinbook/venv/bin:${PATH} \
    LD_LIBRARY_PATH=/opt/pinbook/venv/lib:/opt/pinbook/addon/lib \
    PYTHONPATH=/opt/pinbook/shared/src:/opt/pinbook/recipes/${RECIPE}/src \
    PYTHONUNBUFFERED=1 LANG=C.UTF-8 HOME=/tmp USER=pinbook \
    PINBOOK_CACHE=/cache PINBOOK_RECIPE=${RECIPE} PINBOOK_VARIANT=${VARIANT} \
    PINBOOK_IMAGE=${IMAGE} PINBOOK_IMAGE_BASE=${BASE}
WORKDIR /out
ENTRYPOINT ["python", "-I", "-S", "/opt/pinbook/entrypoint.py"]
CMD []
