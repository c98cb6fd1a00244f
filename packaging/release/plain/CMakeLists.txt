# Builds PACKAGE from TREE, for the libraries whose own build cannot make just a static library for every target.
cmake_minimum_required(VERSION 3.25)
project(plain LANGUAGES C CXX)

# `name` is what pkg-config calls it, and `library` what the linker does.
function(plain_library name library)
    cmake_parse_arguments(PARSE_ARGV 2 "" "" "FOLDER;FLAGS" "SOURCES;HEADERS")
    list(TRANSFORM _SOURCES PREPEND ${TREE}/)
    list(TRANSFORM _HEADERS PREPEND ${TREE}/)
    file(GLOB sources ${_SOURCES})
    if(sources)
        add_library(plain STATIC ${sources})
        target_include_directories(plain PRIVATE ${TREE})
        set_target_properties(plain PROPERTIES OUTPUT_NAME ${library})
        install(TARGETS plain)
    endif()
    install(FILES ${_HEADERS} DESTINATION include/${_FOLDER})
    file(STRINGS ${TREE}/debian/changelog version LIMIT_COUNT 1)
    string(REGEX REPLACE ".*\\(([0-9]+:)?([0-9.]*[0-9]).*" "\\2" version "${version}")
    file(WRITE ${PROJECT_BINARY_DIR}/${name}.pc "Name: ${name}\nDescription: ${name}\nVersion: ${version}
Cflags: -I${CMAKE_INSTALL_PREFIX}/include ${_FLAGS}\nLibs: -L${CMAKE_INSTALL_PREFIX}/lib -l${library}\n")
    install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION lib/pkgconfig)
endfunction()

if(PACKAGE STREQUAL "zlib")
    # It would otherwise take macOS for Mac OS 9, which has no such function.
    add_compile_definitions(fdopen=fdopen)
    plain_library(zlib z SOURCES [a-fh-z]*.c HEADERS zlib.h zconf.h)
elseif(PACKAGE STREQUAL "libdeflate")
    plain_library(libdeflate deflate SOURCES lib/*.c lib/*/*.c HEADERS libdeflate.h)
elseif(PACKAGE STREQUAL "bzip2")
    plain_library(bzip2 bz2 HEADERS bzlib.h
        SOURCES blocksort.c bzlib.c compress.c crctable.c decompress.c huffman.c randtable.c)
elseif(PACKAGE STREQUAL "lz4")
    add_compile_definitions(XXH_NAMESPACE=LZ4_)
    plain_library(liblz4 lz4 SOURCES lib/*.c HEADERS lib/lz4.h lib/lz4hc.h lib/lz4frame.h)
elseif(PACKAGE STREQUAL "libzstd")
    # Nothing is compressed with it.
    add_compile_definitions(ZSTD_DISABLE_ASM ZSTD_NO_TRACE)
    plain_library(libzstd zstd SOURCES lib/common/*.c lib/decompress/*.c HEADERS lib/zstd.h lib/zstd_errors.h)
elseif(PACKAGE STREQUAL "xz-utils")
    # Without it, the programs are left out.
    set(HAVE_GETOPT_LONG OFF CACHE BOOL "")
    add_subdirectory(${TREE} xz EXCLUDE_FROM_ALL)
    add_custom_target(library ALL DEPENDS liblzma)
    install(FILES $<TARGET_FILE:liblzma> DESTINATION lib RENAME liblzma.a)
    install(DIRECTORY ${TREE}/src/liblzma/api/lzma DESTINATION include)
    plain_library(liblzma lzma HEADERS src/liblzma/api/lzma.h FLAGS -DLZMA_API_STATIC)
elseif(PACKAGE STREQUAL "re2")
    # Debian's source lacks the generated tables.
    foreach(script IN ITEMS perl_groups.pl unicode_casefold.py unicode_groups.py)
        string(REGEX MATCH "^[a-z_]+" table ${script})
        set(interpreter /usr/bin/python3 -B)
        if(script MATCHES "pl$")
            set(interpreter perl)
        endif()
        execute_process(COMMAND ${interpreter} ${TREE}/re2/make_${script} OUTPUT_FILE ${TREE}/re2/${table}.cc
            COMMAND_ERROR_IS_FATAL ANY)
    endforeach()
    plain_library(re2 re2 SOURCES re2/*.cc util/rune.cc util/strutil.cc
        HEADERS re2/re2.h re2/set.h re2/stringpiece.h FOLDER re2)
endif()
