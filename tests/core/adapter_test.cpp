#include "core/analysis/adapter_merge.h"
#include "core/analysis/compare/verdict.h"
#include "core/layouts/opening.h"
#include "core/numerics/tensor_reader.h"
#include "core/python/loader_code.h"
#include "tests/support/command_line.h"
#include "tests/support/made_checkpoint.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/test_support.h"

#include <QDir>
#include <QJsonArray>
#include <QJsonDocument>

#include <cmath>

using namespace ckptview;
using namespace ckptview::test;

/// The merges that these compare with are peft's and Diffusers' own; see make_adapters.py.
class TestAdapters : public QObject {
    Q_OBJECT

    static std::string file(const QString& name)
    {
        return QDir::isAbsolutePath(name) ? name.toStdString() : fixture("adapters/" + name.toStdString());
    }
    static SurveyPtr opened(const QString& name) { return surveyOf(openCheckpoint(file(name))); }
    static SurveyPtr merged(const QString& base, const QString& adapter)
    {
        return withAdapter(opened(base), openCheckpoint(file(adapter)));
    }

    static DiffPtr compared(const SurveyPtr& a, const SurveyPtr& b, const DiffOptions& options = {})
    {
        Comparison comparison(a, b, options);
        comparison.run();
        return comparison.results();
    }

    static QString verdict(const SurveyPtr& a, const SurveyPtr& b)
    {
        return QString::fromStdString(verdictOf(*compared(a, b)));
    }

    /// A copy of an adapter whose config has been through `edit`, a command of sed.
    static QString edited(const ScratchFolder& scratch, const QString& adapter, const QString& edit)
    {
        scratch.arrange(QString("cp -r \"$F/adapters/%1\" edited && sed -i '%2' edited/adapter_config.json")
                .arg(adapter, edit));
        return QString::fromStdString(scratch.path("edited"));
    }

    static QJsonObject jsonIn(const std::string& path)
    {
        return QJsonDocument::fromJson(QByteArray::fromStdString(contentsOf(path))).object();
    }

private slots:
    void anUntiedHeadHasItsFamilysName()
    {
        for (const std::string family : {"bert", "whisper"}) {
            const ScratchFolder scratch;
            const auto base = fixture("tied_heads/" + family);
            const auto folder = scratch.path("out/");
            QCOMPARE(runCli({"convert", base, folder, "--adapter", base + "_lora"}).status, 0);
            QCOMPARE(runCli({"diff", folder, base + ".merged.safetensors", "--atol", "1e-5"}).status, 0);
            QCOMPARE(jsonIn(folder + "config.json").value("tie_word_embeddings"), QJsonValue(false));
        }
    }

    void mergesAsItsLibraryDoes_data()
    {
        QTest::addColumn<QString>("base");
        QTest::addColumn<QString>("expected");
        const auto rows = [](const QString& base, const QStringList& adapters) {
            for (const auto& adapter : adapters) {
                QTest::newRow(qPrintable(adapter))
                    << base << (adapter.endsWith(".safetensors") ? "unet" : adapter) + ".merged.safetensors";
            }
        };
        rows("llama", {"lora", "rslora", "dora", "embedding", "biases", "lora_bias", "resized"});
        rows("gpt2", {"gpt2_dora", "gpt2_head"});
        rows("mixtral", {"mixtral_lora"});
        rows("gpt_oss", {"gpt_oss_lora"});
        rows("convolutions.safetensors", {"convolutions_lora", "convolutions_dora"});
        rows("unet.safetensors", {"kohya.safetensors", "diffusers.safetensors", "diffusers_old.safetensors"});
    }
    void mergesAsItsLibraryDoes()
    {
        QFETCH(QString, base);
        QFETCH(QString, expected);
        const auto ours = merged(base, QTest::currentDataTag());
        const auto diff = compared(ours, opened(expected), {.atol = 1e-7, .rtol = 1e-6});
        for (std::size_t row = 0; row < diff->rows.size(); ++row) {
            // A state dict names a tied head, and a saved model does not.
            const auto& name = diff->plan->pairs[row].name;
            QVERIFY2(!isDifference(diff->rows[row].status)
                    || (name == "lm_head.weight" && diff->rows[row].status == Status::OnlyB
                        && !hasUntiedHead(*ours)),
                name.c_str());
        }
        QVERIFY(compared(ours, opened(base))->hasDifferences());
    }

    void givesTheSameValuesInAnyRun()
    {
        for (const auto& survey :
            {merged("gpt2", "gpt2_dora"), merged("llama", "dora"), merged("gpt_oss", "gpt_oss_lora")}) {
            for (const auto& tensor : survey->checkpoint->tensors) {
                const TensorReader reader(*tensor.array);
                const auto whole = reader.readDoubles(0, tensor.array->elements);
                for (std::size_t first = 1; first + 21 <= whole.size(); first += 7) {
                    QVERIFY(std::ranges::equal(
                        reader.readDoubles(first, 21), std::span(whole).subspan(first, 21)));
                }
            }
        }
    }

    void provesAMerge()
    {
        const auto float32 = verdict(merged("llama", "dora"), opened("dora.merged.safetensors"));
        QVERIFY2(float32.startsWith("B is the base with the adapter merged in: the 3 tensors"),
            qPrintable(float32));
        QVERIFY(verdict(merged("gpt2", "gpt2_dora"), opened("gpt2_dora.merged.safetensors"))
                .startsWith(
                    "B is the base with the adapter merged in, but for 1 tensor that only one side has"));
        for (const QString adapter : {"slight", "slight_dora"}) {
            const auto ours = merged("llama_bfloat16", adapter);
            const auto rounded = verdict(opened(adapter + ".merged.safetensors"), ours);
            QVERIFY2(rounded.startsWith("A is the base") && rounded.contains("rounding to bfloat16"),
                qPrintable(rounded));
        }
    }

    void takesNothingElseForAMerge()
    {
        const ScratchFolder scratch;
        const auto unmerged = opened(QString::fromStdString(scratch.copy("adapters/llama_bfloat16")));
        QVERIFY(verdict(merged("llama_bfloat16", "slight"), unmerged).startsWith("B is not the base"));
        const auto stronger = edited(scratch, "lora", "/lora_alpha/s/3,/3.001,/");
        QVERIFY(verdict(merged("llama", stronger), opened("lora.merged.safetensors"))
                .startsWith("B is not the base"));
    }

    void comparesABaseWithAnAdapterAlone()
    {
        const auto base = opened("llama");
        const auto [a, b] = sidesToCompare(base, opened("lora"));
        QCOMPARE(a, base);
        QVERIFY(verdict(a, b).startsWith("With the adapter merged in, 3 of 16 tensors changed"));
        for (const auto* other : {"rslora", "lora.live.pt"}) {
            const auto adapter = opened("lora");
            QCOMPARE(sidesToCompare(opened(other), adapter)[1], adapter);
        }
        const auto live = opened("lora.live.pt");
        QCOMPARE(sidesToCompare(base, live)[1], live);
    }

    void measuresTheUpdates()
    {
        const auto expected = jsonIn(file("lora.norms.json"));
        const auto updates = updatesOf(adapterOf(*opened("lora")).value_or(Adapter()));
        QCOMPARE(std::ssize(updates), expected.size());
        for (const auto& update : updates) {
            const double norm = expected[QString::fromStdString(update.name)].toDouble();
            QVERIFY(std::abs(update.norm.value_or(0) / norm - 1) < 1e-6);
        }
    }

    void measuresStackedExpertsAsTheirMergeShows()
    {
        const auto diff = compared(opened("gpt_oss"), opened("gpt_oss_lora.merged.safetensors"));
        const auto updates = updatesOf(adapterOf(*opened("gpt_oss_lora")).value_or(Adapter()));
        QCOMPARE(updates.size(), 2U);
        for (const auto& update : updates) {
            const auto row = std::ranges::find(diff->plan->pairs, update.name, &DiffPlan::Pair::name)
                - diff->plan->pairs.begin();
            const auto sums = diff->rows.at(static_cast<std::size_t>(row)).difference.value_or(Difference());
            QVERIFY(
                std::abs(update.rms.value_or(0) / std::sqrt(sums.squaredGaps / sums.finitePairs) - 1) < 1e-5);
        }
    }

    void describesAnAdapter_data()
    {
        QTest::addColumn<QString>("json");
        QTest::newRow("rslora") << "{'alpha':3,'base':'example/"
                                   "tiny','kind':'rsLoRA','layers':7,'rank':2,'targets':['down_proj','gate_"
                                   "proj','k_proj','o_proj','q_proj','up_proj','v_proj']}";
        QTest::newRow("kohya.safetensors")
            << "{'alpha':2,'base':null,'kind':'LoRA','layers':4,'rank':2,'targets':['to_k','to_out_0']}";
        QTest::newRow("lora.live.pt") << "{'alpha':null,'base':null,'kind':'LoRA','layers':3,'rank':2,'"
                                         "targets':['down_proj','q_proj','v_proj']}";
        QTest::newRow("ia3") << "{}";
        QTest::newRow("llama") << "{}";
    }
    void describesAnAdapter()
    {
        const QJsonDocument adapter(infoOn(file(QTest::currentDataTag()))["adapter"].toObject());
        QTEST(QString(adapter.toJson(QJsonDocument::Compact)).replace('"', '\''), "json");
    }

    void refusesWhatItCannotMerge_data()
    {
        QTest::addColumn<QString>("base");
        QTest::addColumn<QString>("adapter");
        QTest::addColumn<QString>("edit");
        QTest::addColumn<QString>("message");
        const auto row = [](const char* base, const char* adapter, const char* edit, const char* message) {
            QTest::newRow(message) << base << adapter << edit << message;
        };
        row("gpt2", "lora", "", "the base has no model.layers.0.mlp.down_proj.weight");
        row("gpt_oss", "lora_bias", "", "v_proj.weight of [4, 8], and the base's is [2, 8]");
        row("llama", "gpt_oss_lora", "", "the base has no model.layers.0.mlp.experts.down_proj");
        row("llama", "half_resized", "", "it resizes only one of");
        row("llama", "ia3", "", "kind IA3 are not computed");
        row("llama", "pissa", "", "changes the base's own weights");
        row("llama", "lora.live.pt", "", "its alpha is not known");
        row("llama", "gpt2", "", "this is no adapter");
        row("llama", "lora", "/use_dora/s/false,/true,/", "lacks the magnitudes");
        row("llama", "lora", "/use_qalora/{s/qalora/novelty/;s/false/true/}",
            "option use_novelty is not computed");
        row("llama", "rslora", "s/.proj.: 99/\"[\": 99/", "not a valid regular expression");
        row("gpt_oss", "gpt_oss_lora", "/ .r.:/s/2/4/", "not those of experts of rank 4");
        row("gpt_oss", "gpt_oss_lora", "s/experts.down_proj/experts.w2/",
            "experts.w2 among its target_parameters");
    }
    void refusesWhatItCannotMerge()
    {
        QFETCH(QString, base);
        QFETCH(QString, adapter);
        QFETCH(QString, edit);
        QFETCH(QString, message);
        const ScratchFolder scratch;
        const auto path = edit.isEmpty() ? adapter : edited(scratch, adapter, edit);
        const auto error = errorOf([&] { merged(base, path); });
        QVERIFY2(error.contains(message), qPrintable(error));
    }

    void givesNoFigureForFactorsThatDoNotGoTogether()
    {
        for (const auto* tensors :
            {"{'a.lora_down.weight': '@2x3'}", "{'a.lora_down.weight': '@2x3', 'a.lora_up.weight': '@4x3'}",
                "{'a.lora_down.weight': '@0', 'a.lora_up.weight': '@0'}",
                "{'a.lora_down.weight': '@2x3', 'a.lora_up.weight': '@4x2', 'a.lora_magnitude_vector': '@3'}",
                "{'a.lora_down.weight': '@2x3', 'a.lora_up.weight': '@4x2', 'a.dora_scale': '@4'}"}) {
            const auto adapter = adapterOf(*madeSurvey(tensors)).value_or(Adapter());
            QVERIFY2(!adapter.obstacle.empty() && updatesOf(adapter).empty(), tensors);
        }
    }

    void writesAModelsFolder()
    {
        const ScratchFolder scratch;
        scratch.arrange("cp -r \"$F/quantized/gpt2_nf4\" nf4 && cp -r \"$F/adapters/gpt2_head\" lora && echo "
                        "base > nf4/tokenizer.json && echo x > nf4/notes.txt");
        QCOMPARE(
            runCli({"convert", scratch.path("nf4"), scratch.path("a/plain/"), "--dtype", "float16"}).status,
            0);
        QCOMPARE(spaced(listFolder(scratch.path("a/plain")), std::identity()),
            "config.json model.safetensors tokenizer.json");
        auto expected = jsonIn(scratch.path("nf4/config.json"));
        QVERIFY(expected.take("quantization_config").isObject());
        expected["dtype"] = "float16";
        QCOMPARE(jsonIn(scratch.path("a/plain/config.json")), expected);

        QCOMPARE(runCli({"convert", scratch.path("nf4"), scratch.path("packed/"), "--stored"}).status, 0);
        QCOMPARE(jsonIn(scratch.path("packed/config.json")), jsonIn(scratch.path("nf4/config.json")));

        scratch.arrange("echo {} > lora/tokenizer_config.json");
        QCOMPARE(runCli({"convert", file("gpt2"), scratch.path("merged/"), "--adapter", scratch.path("lora"),
                            "--max-shard-size", "2KB"})
                     .status,
            0);
        QVERIFY(isFile(scratch.path("merged/tokenizer_config.json")));
        QCOMPARE(jsonIn(scratch.path("merged/config.json"))["tie_word_embeddings"], QJsonValue(false));
        QVERIFY(verdict(merged("gpt2", "gpt2_head"), opened(QString::fromStdString(scratch.path("merged"))))
                .contains("agree exactly"));
    }

    void keepsAConfigsFloatsAndResizesItsVocabulary()
    {
        const ScratchFolder scratch;
        scratch.arrange("cp -r \"$F/adapters/llama\" base && sed -i '1a \"limits\": [1.0, Infinity, 1e-05],' "
                        "base/config.json");
        QCOMPARE(runCli({"convert", scratch.path("base"), scratch.path("out/"), "--adapter", file("resized")})
                     .status,
            0);
        const auto config = QString::fromStdString(contentsOf(scratch.path("out/config.json")));
        QVERIFY2(config.contains("[1.0, Infinity, 1e-05]") && config.contains("\"vocab_size\": 13"),
            qPrintable(config));
    }

    void leavesNoFolderAfterAFailure()
    {
        const ScratchFolder scratch;
        const auto strong = edited(scratch, "lora", "/lora_alpha/s/3,/1e9,/").toStdString();
        const auto result = runCli(
            {"convert", file("llama"), scratch.path("a/b/"), "--adapter", strong, "--dtype", "float16"});
        QVERIFY2(result.errors.contains("overflow"), qPrintable(result.errors));
        QVERIFY(!isFolder(scratch.path("a")));

        const auto base = scratch.copy("adapters/llama");
        QVERIFY(runCli({"convert", base, base, "--force"}).errors.contains("is the input"));
        QVERIFY(runCli({"convert", base, strong, "--force"}).errors.contains("holds an adapter"));
        QVERIFY(
            runCli({"convert", base, strong + "/adapter_model.safetensors", "--adapter", strong, "--force"})
                .errors.contains("is the input"));
    }

    void loadsThroughTheLibrary_data()
    {
        QTest::addColumn<QString>("line");
        QTest::newRow("lora") << "model = PeftModel.from_pretrained(base, ";
        QTest::newRow("resized") << "base.resize_token_embeddings(13,";
        QTest::newRow("mixtral") << "model = transformers.MixtralForCausalLM.from_pretrained(";
        QTest::newRow("kohya.safetensors") << "pipeline.load_lora_weights(";
        QTest::newRow("../quantized/gptq_8") << "\"--decoded\"";
        QTest::newRow("llama") << "model.load_state_dict(";
    }
    void loadsThroughTheLibrary()
    {
        QFETCH(QString, line);
        const auto code =
            QString::fromStdString(loadingCode(*opened(QTest::currentDataTag()), LoaderTarget::PyTorch));
        QVERIFY2(code.contains(line), qPrintable(code));
    }
};

CKPTVIEW_TEST(TestAdapters)
#include "adapter_test.moc"
