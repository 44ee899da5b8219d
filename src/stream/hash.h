#ifndef EDDY_STREAM_HASH_H
#define EDDY_STREAM_HASH_H

#include <eddy/stages.h>

#include <openssl/evp.h>

const EVP_MD *eddy__hash_algorithm(eddy_hash_kind kind);

#endif
