package main

// This file has the facts that the registry cannot know, since they are about other projects.

// wellKnown must name some published models for each model_type.
var wellKnown = map[string]string{
	"bart":                  "BART, bart-large-cnn, bart-large-mnli",
	"bert":                  "BERT, all-MiniLM, E5, BGE, ms-marco-MiniLM, SPLADE",
	"camembert":             "CamemBERT",
	"clip":                  "CLIP",
	"clip_text_model":       "CLIP's text tower alone",
	"clip_vision_model":     "CLIP's image tower alone",
	"deberta-v2":            "DeBERTa-v2, DeBERTa-v3",
	"detr":                  "DETR",
	"dinov2":                "DINOv2",
	"dinov2_with_registers": "DINOv2 with registers",
	"distilbert":            "DistilBERT",
	"electra":               "ELECTRA",
	"gemma3":                "Gemma 3 from 4B up, for text alone",
	"gemma3_text":           "Gemma 3 270M and 1B, EmbeddingGemma",
	"gpt2":                  "GPT-2, distilgpt2",
	"granite":               "Granite 3",
	"lfm2":                  "LFM2",
	"llama":                 "Llama 2 and 3, SmolLM2",
	"mistral":               "Mistral 7B",
	"modernbert":            "ModernBERT",
	"mpnet":                 "MPNet, all-mpnet-base-v2",
	"nomic_bert":            "nomic-embed-text v1 and v1.5",
	"phi3":                  "Phi-3, Phi-4",
	"qwen2":                 "Qwen2, Qwen2.5",
	"qwen3":                 "Qwen3, Qwen3-Embedding, Qwen3-Reranker",
	"qwen3_5":               "Qwen3.5, for text alone",
	"qwen3_5_text":          "Qwen3.5, saved without its image tower",
	"qwen3_moe":             "Qwen3 with a mixture of experts",
	"resnet":                "Microsoft's ResNet-18 to ResNet-152",
	"roberta":               "RoBERTa",
	"rt_detr":               "RT-DETR",
	"rt_detr_v2":            "RT-DETRv2",
	"siglip":                "SigLIP, and SigLIP 2 with a fixed image size",
	"siglip_text_model":     "SigLIP's text tower alone",
	"siglip_vision_model":   "SigLIP's image tower alone",
	"smollm3":               "SmolLM3",
	"t5":                    "T5, Flan-T5",
	"timm_wrapper":          "timm's ResNet, EfficientNet, MobileNetV3 and ConvNeXt (with no `model_type`)",
	"vit":                   "ViT",
	"whisper":               "Whisper",
	"xlm-roberta":           "XLM-R",
}

// convertedAs gives the general.architecture of those that llama.cpp's converter writes as one of their relatives.
var convertedAs = map[string]string{
	"distilbert": "bert", "roberta": "bert", "xlm-roberta": "bert",
	"mistral": "llama", "gemma3": "gemma3", "qwen3_5": "qwen35",
}

// usualSettings are for the architectures whose defaults are not like any published model.
var usualSettings = map[string]map[string]any{
	"lfm2":         {"full_attn_idxs": []int{1}}, // by default, no layer is a convolution
	"timm_wrapper": {"architecture": "resnet18"},
}
