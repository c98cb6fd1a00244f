#include "core/formats/diagnosis.h"

#include "core/formats/foreign_models.h"
#include "core/formats/format_table.h"
#include "core/formats/mindspore_reader.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <array>

namespace ckptview {
namespace {

using namespace std::string_view_literals;

struct Signature {
    std::size_t offset;
    std::string_view bytes;
    std::string_view verdict;
};

constexpr std::string_view kClassicNetCdf =
    "this is a classic netCDF file, which ckptview does not read; `nccopy -k nc4` makes HDF5 of it";
constexpr std::string_view kEarlyGgml = "this is a GGML model from before GGUF, which ckptview does not read";

constexpr auto kForeignSignatures = std::to_array<Signature>({
    {0, "\x89HDF", "this is an HDF5 file whose signature is cut or damaged, as by a transfer in text mode"},
    {0, "\x0e\x03\x13\x01", "this is an HDF4 file, which ckptview does not read; convert it with h4toh5"},
    {0, "CDF\x01", kClassicNetCdf},
    {0, "CDF\x02", kClassicNetCdf},
    {64, "\xef\xbe\xad\xde", "these are the weights of a Core ML package, which ckptview does not read"},
    {4, "ET12",
        "this is an ExecuTorch program, which ckptview does not read; open the .pt2 that it was made from"},
    {4, "ORTM", "this is a model in ONNX Runtime's own format, which ckptview does not read; open its .onnx"},
    {0, "ftrt",
        "this is a TensorRT engine, which ckptview does not read; open the ONNX model that it was built "
        "from"},
    {0, "lmgg", kEarlyGgml},
    {0, "fmgg", kEarlyGgml},
    {0, "tjgg", kEarlyGgml},
    {0, "\x12\x01\0\0\0\0\0\0"sv,
        "these are MXNet's parameters, which ckptview does not read; save them with numpy.savez"},
    {0, "PAR1", "this is a Parquet table, not a checkpoint"},
    {4, "TFL3", "this is a TensorFlow Lite model, which ckptview does not read; convert it to ONNX"},
    {0, "\x02\x21\x4c\x18", "this file is in lz4's legacy format; unpack it with unlz4 first"},
    {0, "7z\xbc\xaf", "this is a 7-Zip archive; unpack it first"},
    {0, "Rar!", "this is a RAR archive; unpack it first"},
    {257, "ustar", "this is a tar archive whose first header is cut or damaged; fetch it again"},
    {0, "%PDF", "this is a PDF document, not a checkpoint"},
    {0, "\x89PNG", "this is a PNG image, not a checkpoint"},
    {0, "\xff\xd8\xff", "this is a JPEG image, not a checkpoint"},
    {0,
        "\x7f"
        "ELF",
        "this is a program or a library, not a checkpoint"},
});

std::string diagnoseText(std::string_view text)
{
    if (text.starts_with("version https://git-lfs")) {
        const auto at = text.find("\nsize ");
        const auto size = at == std::string_view::npos
            ? std::nullopt
            : parseUnsigned(trimmed(split(text.substr(at + 6), '\n').front()));
        return fmt::format("this is a Git LFS pointer, not the {}checkpoint itself; run `git lfs pull` in "
                           "its repository, or download the file directly",
            size ? humanBytes(*size) + " " : "");
    }
    if (text.starts_with('<')
        && (containsFolded(text, "<html") || containsFolded(text, "<!doctype")
            || containsFolded(text, "<error"))) {
        return "this is a saved web page (HTML), probably a sign-in or error page; download the checkpoint "
               "again from its direct link";
    }
    const auto firstLine = printable(trimmed(split(text, '\n').front().substr(0, 60)));
    if (text.starts_with('{')) {
        return fmt::format("this is JSON text, but not a shard index (it starts \"{}\"); open the weights "
                           "file or its folder",
            firstLine);
    }
    return fmt::format("this is a text file, not a checkpoint (it starts \"{}\"); if you downloaded it, the "
                       "server may have sent an error",
        firstLine);
}

} // namespace

std::string diagnose(const ByteSource& bytes)
{
    if (bytes.size() == 0) {
        return "the file is empty (0 bytes); the save or download was interrupted, so fetch it again";
    }
    const auto head = bytes.head(4096);
    if (head.find_first_not_of('\0') == std::string::npos) {
        return "the file starts with nothing but zeros; the save or download was interrupted, so fetch it "
               "again";
    }
    for (const auto& [offset, magic, verdict] : kForeignSignatures) {
        if (head.size() > offset && std::string_view(head).substr(offset).starts_with(magic)) {
            return std::string(verdict);
        }
    }
    if (auto refusal = mindSporeRefusal(bytes)) {
        return std::move(*refusal);
    }
    if (auto refusal = foreignModelRefusal(bytes)) {
        return std::move(*refusal);
    }
    const auto text = decodeTextFile(head);
    if (std::ranges::none_of(
            text, [](char c) { return c >= 0 && c < ' ' && !contains("\t\r\n\f\x1b"sv, {&c, 1}); })) {
        return diagnoseText(trimmed(text));
    }
    std::string start;
    for (const char byte : head.substr(0, 8)) {
        start += fmt::format(" {:02x}", static_cast<unsigned char>(byte));
    }
    std::vector<std::string> titles;
    for (const auto& row : formatTable()) {
        if (row.format.loader != PythonLoader::None || row.format.framework != Framework::Any) {
            titles.emplace_back(row.format.title);
        }
    }
    return fmt::format("the format is not recognised (the file starts with the bytes{}); ckptview reads {}, "
                       "and pickles",
        start, joined(titles, ", "));
}

} // namespace ckptview
