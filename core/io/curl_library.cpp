#include "core/io/curl_library.h"

#include "core/io/error.h"

#if !defined(CURL_STATICLIB) && !defined(_WIN32)
#define CKPTVIEW_LOADS_CURL
#include <dlfcn.h>
#define CKPTVIEW_CURL(name) findInCurl<decltype(&(name))>(#name)
#else
#include "core/io/file_system.h"
#define CKPTVIEW_CURL(name) &(name)
#endif

#ifdef CKPTVIEW_STATIC_LIBC
#include <nss.h>
#endif

namespace ckptview {

namespace {

#ifdef CKPTVIEW_LOADS_CURL
void* openCurl()
{
    for (const char* name : {"libcurl.so.4", "libcurl-gnutls.so.4", "libcurl.4.dylib"}) {
        if (void* library = ::dlopen(name, RTLD_NOW | RTLD_LOCAL)) {
            return library;
        }
    }
    return nullptr;
}

template <class Function>
Function findInCurl(const char* name)
{
    static void* const library = openCurl();
    void* function = library != nullptr ? ::dlsym(library, name) : nullptr;
    if (function == nullptr) {
        throw Error(ErrorKind::Unreachable, {},
            "reading from a server needs libcurl 7.66 or later, which cannot be loaded; on Debian and "
            "Ubuntu, install the package libcurl4");
    }
    return reinterpret_cast<Function>(function);
}
#elif defined(__linux__)
/// A libcurl that we bring along cannot know where this distribution keeps its authorities.
CURL* trustingTheSystem(CURL* easy)
{
    static const char* const bundle = []() -> const char* {
        for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                 "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
            if (isFile(path)) {
                return path;
            }
        }
        return nullptr;
    }();
    curl_easy_setopt(easy, CURLOPT_CAINFO, bundle);
    curl_easy_setopt(easy, CURLOPT_CAPATH, "/etc/ssl/certs");
    return easy;
}
#endif

CurlLibrary loadCurl()
{
    CurlLibrary curl{
        .easyInit = CKPTVIEW_CURL(curl_easy_init),
        .easyReset = CKPTVIEW_CURL(curl_easy_reset),
        .easyCleanup = CKPTVIEW_CURL(curl_easy_cleanup),
        .setOption = CKPTVIEW_CURL(curl_easy_setopt),
        .getInfo = CKPTVIEW_CURL(curl_easy_getinfo),
        .errorText = CKPTVIEW_CURL(curl_easy_strerror),
        .multiInit = CKPTVIEW_CURL(curl_multi_init),
        .multiCleanup = CKPTVIEW_CURL(curl_multi_cleanup),
        .add = CKPTVIEW_CURL(curl_multi_add_handle),
        .remove = CKPTVIEW_CURL(curl_multi_remove_handle),
        .perform = CKPTVIEW_CURL(curl_multi_perform),
        .poll = CKPTVIEW_CURL(curl_multi_poll),
        .nextMessage = CKPTVIEW_CURL(curl_multi_info_read),
        .listAppend = CKPTVIEW_CURL(curl_slist_append),
        .listFree = CKPTVIEW_CURL(curl_slist_free_all),
        .parseDate = CKPTVIEW_CURL(curl_getdate),
    };
#if defined(CURL_STATICLIB) && defined(__linux__)
    curl.easyInit = [] { return trustingTheSystem(curl_easy_init()); };
    curl.easyReset = [](CURL* easy) {
        curl_easy_reset(easy);
        trustingTheSystem(easy);
    };
#endif
#ifdef CKPTVIEW_STATIC_LIBC
    // These two are built in. Any other that the host names is a plugin for the host's glibc, and crashes
    // ours.
    ::__nss_configure_lookup("hosts", "files dns");
#endif
    if ((CKPTVIEW_CURL(curl_global_init))(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        throw Error(ErrorKind::Unreachable, {}, "libcurl cannot start");
    }
    return curl;
}

} // namespace

const CurlLibrary& curlLibrary()
{
    static const auto curl = loadCurl();
    return curl;
}

} // namespace ckptview
