#include "tests/support/command_line.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/test_support.h"

#include <QJsonArray>
#include <QJsonDocument>

using namespace ckptview;

class TestArchitecture : public QObject {
    Q_OBJECT

private slots:
    void agreesWithTransformers()
    {
        const auto families = QJsonDocument::fromJson(
            QByteArray::fromStdString(test::contentsOf(test::fixture("families/architectures.json"))))
                                  .object();
        QCOMPARE(families.size(), 3);
        for (const auto& family : families.keys()) {
            const auto folder = test::fixture("families/" + family.toStdString());
            const auto found = test::infoOn(folder).value("architecture").toObject();
            const auto expected = families[family].toObject();
            for (const auto& key : expected.keys()) {
                QCOMPARE(found[key], expected[key]);
            }
            QCOMPARE(test::runCli({"check", folder}).status, 0);
        }
    }

    void findsWhatContradictsTheConfig_data()
    {
        QTest::addColumn<QString>("file");
        QTest::addColumn<QByteArray>("before");
        QTest::addColumn<QByteArray>("after");
        QTest::addColumn<QString>("code");
        QTest::addColumn<QString>("words");
        const auto row = [](const char* name, const char* file, const char* before, const char* after,
                             const char* code, const char* words) {
            QTest::newRow(name) << QString(file) << QByteArray(before) << QByteArray(after) << QString(code)
                                << QString(words);
        };
        row("vocabulary", "llama/config.json", "\"vocab_size\": 20", "\"vocab_size\": 22", "config_mismatch",
            "20 rows");
        row("width", "gpt2/config.json", "\"n_embd\": 8", "\"n_embd\": 16", "config_mismatch", "width of 16");
        row("depth", "llama/config.json", "\"num_hidden_layers\": 3", "\"num_hidden_layers\": 4",
            "config_mismatch", "3 blocks");
        row("an untied head", "gpt2/config.json", "\"tie_word_embeddings\": true",
            "\"tie_word_embeddings\": false", "config_mismatch", "no output head");
        // A name of the same length moves the tensor out of its block, and leaves the file whole.
        row("a projection", "llama/model.safetensors", "layers.1.mlp.up_proj", "layers_1.mlp.up_proj",
            "missing_tensor", "model.layers.1.mlp.up_proj.weight");
        row("an expert's matrix", "mixtral/model.safetensors", "layers.2.block_sparse_moe.experts.1.w2",
            "layers_2.block_sparse_moe.experts.1.w2", "missing_tensor",
            "layers.2.block_sparse_moe.experts.1.w2");
        row("a layer in another's place", "llama/model.safetensors", "layers.1.mlp.up_proj",
            "layers.1.mlp.in_proj", "", "");
    }

    void findsWhatContradictsTheConfig()
    {
        QFETCH(QString, file);
        QFETCH(QByteArray, before);
        QFETCH(QByteArray, after);
        QFETCH(QString, code);
        QFETCH(QString, words);
        const test::ScratchFolder scratch;
        const auto folder = scratch.copy("families/" + file.section('/', 0, 0).toStdString());
        auto bytes =
            QByteArray::fromStdString(test::contentsOf(test::fixture("families/" + file.toStdString())));
        QVERIFY(bytes.contains(before));
        QFile edited(QString::fromStdString(folder) + "/" + file.section('/', 1));
        QVERIFY(edited.open(QFile::WriteOnly));
        edited.write(bytes.replace(before, after));
        edited.close();

        const auto findings = test::runCli({"check", folder, "--json"}).json().value("findings");

        QCOMPARE(test::fieldOf(findings, "code").join(' '), code);
        QVERIFY(test::fieldOf(findings, "message").join(' ').contains(words));
    }
};

CKPTVIEW_TEST(TestArchitecture)
#include "architecture_test.moc"
